"""The ways to build a detector, each with its model beside its trainer."""
