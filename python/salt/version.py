__version__ = "3008.4"
__version_info__ = (3008, 4)
