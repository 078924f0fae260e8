"""The kinds of column, with one file for each. A later registration is asked first."""

from vicinal.features.encoders.base import ENCODERS, ColumnEncoder, register_encoder
from vicinal.features.encoders.category import Category
from vicinal.features.encoders.date import Date
from vicinal.features.encoders.embedding import Embedding
from vicinal.features.encoders.numbers import Numbers
from vicinal.features.encoders.text import Text

register_encoder(Category)
register_encoder(Embedding)
register_encoder(Text)
register_encoder(Date)
register_encoder(Numbers)

__all__ = ["ENCODERS", "Category", "ColumnEncoder", "Numbers", "register_encoder"]
