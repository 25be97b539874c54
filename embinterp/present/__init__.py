"""Reading a run: as plain data, pictures, a page, and the formats of other tools."""
