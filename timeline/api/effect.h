/* What a request can do, for whoever must decide whether to repeat it after a change of leader. */
#ifndef TL_TIMELINE_API_EFFECT_H
#define TL_TIMELINE_API_EFFECT_H

/* All but the last are safe to repeat: they read, only raise something, or change the session,
 * which resuming rolls back to what the client has seen. */
enum tl_effect {
    TL_EFFECT_READS_OR_RISES,
    TL_EFFECT_SUBSCRIBES,
    TL_EFFECT_SETS,
    TL_EFFECT_BEGINS,
    TL_EFFECT_ENDS,
    TL_EFFECT_CREATES_TEMPORARY,
    TL_EFFECT_UNREPEATABLE,
};

#endif
