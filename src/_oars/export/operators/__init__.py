"""The table of Paddle's operators, in both of its vocabularies."""

from _oars.export.operators import arithmetic, detection, networks, regions, shaping, unread
from _oars.export.operators.table import LEGACY, PIR, Row
