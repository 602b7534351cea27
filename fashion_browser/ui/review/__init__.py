"""The Review page: a dataset's suspect labels, and the tools to mend them."""
