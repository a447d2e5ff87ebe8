/* Switches that each remove one safety mechanism, so that a test can show that it notices.
 *
 * They exist only in a build with TIDELINE_TESTS. Elsewhere TL_SABOTAGED is the constant false,
 * and the program holds neither the switches nor their names. */
#ifndef TL_BASE_SABOTAGE_H
#define TL_BASE_SABOTAGE_H

#include <stdbool.h>

#ifdef TL_SABOTAGE

#define TL_SABOTAGED(mechanism) tl_sabotaged(mechanism)

/* Removes the mechanism of this name, or none for NULL. The name is borrowed. A process starts
 * with the one in the variable TIDELINE_SABOTAGE. */
void tl_sabotage(const char *mechanism);
bool tl_sabotaged(const char *mechanism);

#else

#define TL_SABOTAGED(mechanism) false

#endif

#endif
