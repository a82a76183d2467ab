// Original file: proto/fenceline/v1/lock_service.proto

import type { Mode as _fenceline_v1_Mode, Mode__Output as _fenceline_v1_Mode__Output } from '../../fenceline/v1/Mode.js';
import type { Long } from '@grpc/proto-loader';

export interface Holder {
  'owner'?: (string);
  'mode'?: (_fenceline_v1_Mode);
  'fencingToken'?: (number | string | Long);
  'heldMs'?: (number | string | Long);
  'remainingMs'?: (number);
  'maxHolders'?: (number);
  'ending'?: (boolean);
  'longRemainingMs'?: (number | string | Long);
}

export interface Holder__Output {
  'owner': (string);
  'mode': (_fenceline_v1_Mode__Output);
  'fencingToken': (number);
  'heldMs': (number);
  'remainingMs': (number);
  'maxHolders': (number);
  'ending': (boolean);
  'longRemainingMs': (number);
}
