"""What everything else builds on: errors, risk measures, spaces, runs and their log."""
