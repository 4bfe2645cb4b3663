"""Parts of a labelled set."""

from covcascade.scenes import Scene


def spread(scenes: tuple[Scene, ...], count: int) -> tuple[Scene, ...]:
    """At most `count` scenes, evenly spaced, because neighbours tend to look alike."""
    count = min(count, len(scenes))
    return tuple(scenes[index * len(scenes) // count] for index in range(count))
