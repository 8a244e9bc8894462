from rewriter_transforms.orpo.metrics import *
