"""Complex sentences as hierarchies of simple ones, by rules over constituency trees."""
