"""Abstract Meaning Representation: graphs, and rules that build them from roles and trees."""
