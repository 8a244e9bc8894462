from rewriter_transforms.dpo.readings import *
from rewriter_transforms.preference.model_call import *
