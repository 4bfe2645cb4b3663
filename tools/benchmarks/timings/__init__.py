"""The tables of docs/timings.md. Each function yields the rows of one, headings first."""
