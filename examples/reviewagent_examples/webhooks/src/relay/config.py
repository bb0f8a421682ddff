"""Read the routes file that each customer uploads."""

import yaml


def load_routes(path):
    with open(path, encoding="utf-8") as file:
        return yaml.load(file, Loader=yaml.Loader)["routes"]
