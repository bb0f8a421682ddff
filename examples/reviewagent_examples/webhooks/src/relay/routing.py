"""Decide who gets an event."""


def subscribers(routes, event):
    return [route["url"] for route in routes if matches(route, event)]


def matches(route, event):
    return route["event"] in ("*", event["type"])
