"""Give body parts our names, and drop the points that the tracker doubted."""

from ..data.declarations import Declarations
from ..data.skeleton import PARTS, match_parts

# Above the 0.01 that DeepLabCut gives the points it fills in, and below the 0.1 under which it stitches none.
DEFAULT_MIN_LIKELIHOOD = 0.05


def our_names(parts: list[str], declarations: Declarations) -> list[str]:
    """Our name for each part that we use, and the file's for the rest."""
    ours = {index: part for part, index in match_parts(parts, declarations.body_parts).items()}
    return [ours.get(index, f"{name} (unused)" if name in PARTS else name) for index, name in enumerate(parts)]
