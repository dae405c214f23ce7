# One target for each parser.
