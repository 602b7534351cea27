"""What a photograph adds to a drawing: a backdrop, and perspective."""
