"""A generated shop, for trying stormrec without a log of one's own."""

from stormrec.demo.shop import Shop

__all__ = ["Shop"]
