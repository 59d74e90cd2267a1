"""`hicupy annotate`: where `auto` regions pay, and the user's file with their directives added."""
