package server

func descriptorLimit() int { return manyDescriptors }
