"""Walking folders, and writing files safely."""
