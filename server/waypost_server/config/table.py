"""What every table of a configuration file is built on."""

from pydantic import BaseModel, ConfigDict


class Keys(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)
