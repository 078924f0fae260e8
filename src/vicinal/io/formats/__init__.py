"""These modules parse each file format. They leave it to others to say what the columns mean."""
