from rewriter_transforms.masks.indexing import *
