"""Typed, frozen settings. Everything has a default, and unknown keys are refused."""

from stormrec.settings.loading import Config, check_meaning, find_settings, load_settings
from stormrec.settings.model import Settings

__all__ = ["Config", "Settings", "check_meaning", "find_settings", "load_settings"]
