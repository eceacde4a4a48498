"""A drill: plant two invented people, erase one with the team's own routine, and see who is left."""
