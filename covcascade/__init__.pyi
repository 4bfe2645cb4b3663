from . import spd as spd
from .api import prepare as prepare
from .api import train as train
from .applications.annotating.annotator import Annotator as Annotator
from .applications.comparison import compare as compare
from .applications.measuring.survey import measure as measure
from .descriptors.regions import central_moments as central_moments
from .descriptors.regions import moment_invariants as moment_invariants
from .descriptors.regions import radial_moments as radial_moments
from .descriptors.regions import region_covariance as region_covariance
from .detection.detector import Detector as Detector
from .detections import Detections as Detections
from .errors import Cancelled as Cancelled
from .errors import InputError as InputError
from .evaluation import evaluate as evaluate
from .io.images import read_image as read_image
from .io.labels import read_labels as read_labels
from .models import load as load

__version__: str
