"""Replays a stack's rated incidents from their snapshots, and compares the results with the ratings."""
