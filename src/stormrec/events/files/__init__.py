"""Files as they come: finding their format, their header and their spellings."""
