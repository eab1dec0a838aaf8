"""The modules of `cpu` under another name, from which `host` knows to compile them for float64."""

from attnlab.flash import cpu

__path__ = cpu.__path__
