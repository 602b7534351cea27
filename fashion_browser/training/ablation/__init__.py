"""The paper's Tables 1 and 2: classifiers that differ in one thing, on the same stored vectors."""
