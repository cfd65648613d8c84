"""Copies of a model file with one entry modified."""

import json
import zipfile


def write_modified_model(source_path, target_path, entry_name, modify):
    """Copy a model, call `modify` on its parsed JSON entry `entry_name`, and return the copy."""
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile(target_path, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name == entry_name:
                modify(value := json.loads(data))
                data = json.dumps(value)
            target.writestr(name, data)
    return target_path
