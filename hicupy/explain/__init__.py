"""`hicupy explain`: what the compiler made of each kernel, in the user's names and lines."""
