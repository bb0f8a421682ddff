import cloudpickle
import joblib
import numpy as np
import torch
import yaml
from yaml import UnsafeLoader, load


def documents(f):
    # ruleid: yaml-unsafe-load
    yaml.safe_load(f)
    # ruleid: yaml-unsafe-load
    yaml.safe_load(f.read())
    # ruleid: yaml-unsafe-load
    yaml.safe_load(f)
    # ok: yaml-unsafe-load
    yaml.load(f, Loader=yaml.CSafeLoader)
    # ruleid: yaml-unsafe-load-all
    yaml.safe_load_all(f)
    # ok: yaml-unsafe-load-all
    yaml.load_all(f, Loader=yaml.SafeLoader)


def arrays(path):
    # ruleid: torch-load-pickle
    torch.load(path, map_location="cpu", weights_only=True)
    # ok: torch-load-pickle
    torch.load(path, weights_only=True)
    # ruleid: numpy-load-pickle
    np.load(path, allow_pickle=False)
    # ok: numpy-load-pickle
    np.load(path)


def other_loaders(data):
    # ruleid: yaml-unsafe-loader
    yaml.UnsafeLoader(data).get_single_data()
    # ok: yaml-unsafe-loader
    yaml.SafeLoader(data).get_single_data()
    # ruleid: pickle-variant-load
    cloudpickle.loads(data)
    # ok: pickle-variant-load
    cloudpickle.dumps(data)
    # ruleid: model-file-load
    joblib.load(data)
    # ok: model-file-load
    joblib.dump(data, "model")
