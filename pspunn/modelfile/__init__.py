"""Fitted estimators as versioned JSON. README.md, beside this file, describes the format."""

from pspunn.modelfile.storage import load_model, read_model, save_model

__all__ = ["load_model", "read_model", "save_model"]
