"""CSV, TSV, xlsx and JSON, with a row for each photo or box: a person's sheet, or a shop's export."""
