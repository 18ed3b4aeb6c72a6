"""How a function becomes a component.

KFP ships a component's body alone, so each body imports what it needs. The work itself is in `ugl.steps`.
"""

import functools

from kfp import dsl

from ugl import __version__

DEFAULT_IMAGE = f"ugl:{__version__}"

# The image holds everything, and previews would copy users' rows into KFP's metadata.
component = functools.partial(
    dsl.component, base_image=DEFAULT_IMAGE, install_kfp_package=False, artifact_previews=False
)
