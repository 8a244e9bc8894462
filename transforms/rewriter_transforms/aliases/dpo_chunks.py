from rewriter_transforms.dpo.readings import *
