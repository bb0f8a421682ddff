from pathlib import Path

CHECKOUT = Path(__file__).parent.parent.parent
SETTINGS = CHECKOUT / "lsp/editors"
TOOLS = CHECKOUT / ".tools"
