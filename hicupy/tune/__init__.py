"""`hicupy tune`: capture launches, and search for the sizes that run them fastest."""
