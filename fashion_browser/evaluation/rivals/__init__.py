"""The paper's Tables 3 and 4, from the answers that the trainer left for each rival."""
