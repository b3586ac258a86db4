"""The report: how many incidents there were in a period, and how fast, right and costly the agents were."""
