"""The diff: its rows, their colours, and the widget that shows them."""
