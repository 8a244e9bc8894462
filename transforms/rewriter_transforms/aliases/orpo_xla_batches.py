from rewriter_transforms.orpo.batches import *
