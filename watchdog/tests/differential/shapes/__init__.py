"""Every shape of page. Importing a module adds its own to the list."""

from . import catalogue, changing, errors, files, guarded, pages, streams
from .shape import SHAPES

__all__ = ["SHAPES", "catalogue", "changing", "errors", "files", "guarded", "pages", "streams"]
