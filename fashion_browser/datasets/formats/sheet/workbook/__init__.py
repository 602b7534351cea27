"""xlsx files, read and changed as XML, since openpyxl drops cells' pictures, charts and formulas' results."""
