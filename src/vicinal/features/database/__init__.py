"""What models take from a database. Nothing here shows an example a row from after its time."""
