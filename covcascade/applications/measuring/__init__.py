"""From images to tables of measured objects, a summary, overlays and a report."""
