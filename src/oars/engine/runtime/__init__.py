"""What runs: ops, Programs, and the plans that large or traced work is compiled into."""

from oars.engine.core.context import Context
from oars.engine.runtime.eager import EagerCompiler

Context.compiler = EagerCompiler()
