#include "routes/catalog/catalog.h"
