"""The report.html of a bundle."""
