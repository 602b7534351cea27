"""The paper's experiments, behind `fashion-browser ablate`."""
