"""The table of Paddle's operators, in both of its vocabularies."""

from oars.exported.vocabulary import arithmetic, networks, shaping
from oars.exported.vocabulary.table import LEGACY, PIR, Row
