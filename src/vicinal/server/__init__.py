"""The HTTP service of `vicinal serve`. It needs the extra [serve]."""
