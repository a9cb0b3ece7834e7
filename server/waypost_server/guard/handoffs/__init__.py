"""Notes on work that was done in the wrong window. Nothing here merges or rolls back anything."""
